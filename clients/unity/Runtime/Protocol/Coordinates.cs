using System;
using System.Linq;

namespace Chunkserve
{
    /// <summary>Cells and chunks are arrays of x, y and z, unwrapped and on the server's axes.</summary>
    static class Coordinates
    {
        const int ChunkCells = 16;
        const int HysteresisCells = 4;

        public static int[] ChunkOf(int[] cell) => cell.Select(x => (int)Math.Floor((double)x / ChunkCells)).ToArray();

        /// <summary>Whether a player is far enough past a chunk's border for the server to re-centre.</summary>
        public static bool Leaves(int[] cell, int[] chunk)
        {
            for (var axis = 0; axis < 3; axis++)
            {
                var fromMiddle = cell[axis] + 0.5 - (chunk[axis] + 0.5) * ChunkCells;
                if (Math.Abs(fromMiddle) >= ChunkCells / 2 + HysteresisCells) return true;
            }
            return false;
        }
    }
}
