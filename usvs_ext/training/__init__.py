"""Training USVS-Net on labelled pictures: ``loop.train``, set up by a ``recipe.Recipe``."""
