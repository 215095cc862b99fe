"""Finding each row's nearest centre.

A row's label is the centre at the least reference distance (``cpu.reference``), and a tie goes to
the lowest index. All else here is a way to that label with less work. ``assigner.assign`` takes a
row through up to three stages:

1. Bounds (``bounds``). The row keeps bounds on its distances from the last step, which are loosened
   by how far the centres have moved. If they still prove its label, the row is not even read.
   Otherwise it is *active*.
2. The filter (``filter``). An active row is *scored* against the centres that its bounds leave
   open. A score is a fast, inexact distance, in float32 or from int16 products, with a proven error
   bound (``error_bounds``). If the best score wins by more than that error, it gives the label.
3. The exact recheck (``recheck``). Otherwise the row is *ambiguous*, and the reference decides.

A search runs the last two stages, and leaves new bounds. ``plan`` picks one by the job's shape:

    search       suits                          lower bounds for a row   a vector holds
    hamerly      narrow or column-major rows    one                      16 rows
    elkan        wide rows, up to 32 centres    one for each centre      part of a row
    yinyang      wide rows, more centres        one for each group       16 centres

``yinyang_int8`` takes Yinyang's place for long rows and very many centres, on CPUs that multiply
bytes. It rules out most centres in int8 before the filter scores the rest.

A small job skips all this, and uses ``brute_force``. ``ranking`` finds several nearest centres.
"""
