"""The store on SQL. The SQLite and PostgreSQL back ends supply a `Database` and share all of this."""
