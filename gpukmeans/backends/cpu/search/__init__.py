"""Finding each row's nearest centre.

``bounds`` rules out most centres unseen. One of three searches (``lanes``, ``few``, ``panels``)
scores the rest through a filter (``floats`` or ``integers``), and ``settle`` decides the close
calls. ``plan`` picks among them by the job's shape, and ``assigner`` runs them.
"""
