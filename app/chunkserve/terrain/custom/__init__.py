"""The `custom` generator: terrain from a file of formulas.

`syntax`, `formulas` and `assembler` turn the file into a `Program`, which is data for kernels that are
compiled once. `surveying` runs its steps that depend on x and z alone, once for each column. `classifying`
runs it on intervals, to tell air and buried rock. `painting` does that for each small block of cells, and
then runs only the steps that the intervals left open, on a hundred columns at a time. For a mesh, `veins`
puts ores off until it is known which cells can be seen. `standing` paints the layers that have `on`, such as
plants, on the finished cells.

Cells must be the same on every CPU: all arithmetic is IEEE, with no fastmath and no libm.
"""
