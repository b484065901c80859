"""Where bytes live: roots, listings, HDFS and host names.

`Namespace` is the way in. It walks `patterns` over one `Store` for each root: a folder on this
machine (`local`) or in HDFS (`hdfs`, which is imported only when a root needs it).
"""
