"""The web server's faces: pages, REST API and admin console, and the accounts behind them."""
