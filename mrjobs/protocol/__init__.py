"""The typed records that clients, the coordinator, nodes and runners share.

`spec` is what a user submits, `files` what a listing finds, `work` what one attempt is given and
returns, `results` what a finished job leaves, and `messages` what travels through the broker.

The database keeps many of these. So that it opens in later releases, a new field needs a default
and, in an `array_like` record, the last place.
"""
