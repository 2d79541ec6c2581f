using System;

namespace Chunkserve
{
    static class Backoff
    {
        const double FirstSeconds = 0.25, MostSeconds = 5;
        static readonly Random Jitter = new Random();

        /// <summary>With jitter, so that the players of a restarted server do not all come at once.</summary>
        public static TimeSpan After(int failures)
        {
            var seconds = Math.Min(FirstSeconds * Math.Pow(2, failures), MostSeconds);
            return TimeSpan.FromSeconds(seconds * (1 + Jitter.NextDouble()) / 2);
        }
    }
}
