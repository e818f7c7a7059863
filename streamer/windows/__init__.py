"""Events to points: one for each key and window, whose features are the measures.

    events -> admission (clock, closing) -> aggregates (cells, distinct) -> points

`admission` decides, event by event, which window each joins and which windows close. The rest works on
whole batches. Start at `stage.py`.
"""
