"""Finding each row's nearest centre.

``bounds`` rules out most centres unseen. One of three searches (``lanes``, ``few``, ``panels``)
scores the rest through a filter (``floats`` or ``integers``), and the reference decides the close
calls (``settle``). ``plan`` picks among them by the job's shape, and ``assigner`` holds what they
keep. A tiny job gets the ``plain`` search instead, and ``ranking`` finds several nearest centres.
"""
