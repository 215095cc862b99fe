"""The scikit-learn-style models. They check what they are given, and call the algorithms."""
