"""The programs that run a network. Each imports its library only when it is used."""
