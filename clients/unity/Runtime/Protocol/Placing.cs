using System;
using System.Linq;

namespace Chunkserve
{
    /// <summary>Where a player builds, and how a shape is turned there. Vectors are on the server's axes.</summary>
    public static class Placing
    {
        // A slope's normal has 0.71 along an axis, and any other has 1.
        const double LeastStraightness = 0.85;

        static readonly int[] Up = { 0, 1, 0 }, Down = { 0, -1, 0 }, Back = { 0, 0, -1 }, Cut = { 1, 0, 1 };
        // The quarter turns of each `top` of docs/formats.md.
        static readonly string[] Tilts = { "", "x", "xx", "xxx", "z", "zzz" };

        /// <summary>From the cell that was hit to the cell to build in, which on a wedge's slope is the same.</summary>
        public static int[] StepOut(double[] normal) =>
            normal.Select(part => Math.Abs(part) > LeastStraightness ? Math.Sign(part) : 0).ToArray();

        /// <summary>The rotation that a player expects of a shape that they place at a hit. `forward` is the ray.</summary>
        public static int RotationFor(string shape, double[] point, double[] normal, double[] forward)
        {
            var outwards = NearestAxis(normal);
            var ahead = NearestAxis(new[] { forward[0], 0, forward[2] == 0 ? 1e-9 : forward[2] });
            var behind = ahead.Select(part => -part).ToArray();
            var isWall = outwards[1] == 0;
            var isUpperHalf = isWall ? point[1] - Math.Floor(point[1]) > 0.5 : outwards[1] < 0;
            var up = isUpperHalf ? Down : Up;
            switch (shape)
            {
                case "stairs": case "stairs_inner": case "stairs_outer":
                    return RotationWith(up, ahead);
                case "slab":
                    return First(rotation => Takes(rotation, Up, up));
                case "wedge":
                    return First(rotation => Takes(rotation, Cut, ahead.Zip(up, (a, b) => a - b).ToArray()));
                case "block": case "rod":
                    return isWall ? RotationWith(outwards.Select(Math.Abs).ToArray(), Up) : 0;
                case "torch": case "panel": case "sheet": case "small":
                    return RotationWith(outwards, isWall ? Up : behind);
                case "cube": case "low": case "layer": case "cross": case "fence": case "wall": case "pane":
                    return 0;
                default:
                    return RotationWith(Up, behind);
            }
        }

        static int RotationWith(int[] up, int[] back) => First(rotation => Takes(rotation, Up, up) && Takes(rotation, Back, back));

        static int First(Func<int, bool> fits) => Enumerable.Range(0, 4 * Tilts.Length).First(fits);

        static bool Takes(int rotation, int[] from, int[] to) =>
            (new string('y', rotation % 4) + Tilts[rotation / 4]).Aggregate(from, QuarterTurn).SequenceEqual(to);

        static int[] QuarterTurn(int[] v, char axis) =>
            axis == 'x' ? new[] { v[0], -v[2], v[1] } : axis == 'y' ? new[] { v[2], v[1], -v[0] } : new[] { -v[1], v[0], v[2] };

        // A ramp counts as a floor.
        static int[] NearestAxis(double[] vector)
        {
            var axis = new[] { 1, 0, 2 }.Aggregate(
                (best, next) => Math.Abs(vector[next]) > 1.001 * Math.Abs(vector[best]) ? next : best);
            return vector.Select((part, each) => each == axis ? Math.Sign(part) : 0).ToArray();
        }
    }
}
