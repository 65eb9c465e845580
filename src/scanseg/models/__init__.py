"""The networks, and the files that they are stored in. Models hold no loss and never see labels."""
