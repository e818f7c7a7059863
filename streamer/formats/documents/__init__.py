"""Records that describe themselves: JSON, Influx line protocol, Avro, and what agents write in them."""
