"""From named columns to batches: the rules that every format shares."""
