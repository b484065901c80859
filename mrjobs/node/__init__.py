"""A host's agent: it owns the runners, the host's network traffic and its scratch data.

`daemon` is the process's life, from joining to leaving. `agent` takes the coordinator's messages,
handing launches to `launches` and questions to `questions`. `site` holds what they all use.
"""
