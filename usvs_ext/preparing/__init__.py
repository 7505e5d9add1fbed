"""From a user's footage to a checked, split set: the steps of ``usvs data``."""
