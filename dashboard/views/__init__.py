"""The pages: plain function views, which leave every rule to the services."""
