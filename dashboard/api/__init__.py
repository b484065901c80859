"""The REST API. Views translate between HTTP and the services in `mrjobs.jobs`."""
