"""Forms turn what people type into what the services take."""
