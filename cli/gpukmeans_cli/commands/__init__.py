"""One file a command. Each defines the function of its own name, where ``app`` finds it."""
