"""What every model that forgets shares: its ids, its requests, their transaction, and pickling."""
