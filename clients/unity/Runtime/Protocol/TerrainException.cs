using System;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Chunkserve
{
    public sealed class TerrainException : Exception
    {
        static readonly int[] TemporaryStatuses = { 0, 408, 429, 500, 502, 503, 504 };

        public TerrainException(int status, string message, JObject problem = null, Exception cause = null)
            : base(message, cause)
        {
            Status = status;
            Problem = problem ?? new JObject();
        }

        /// <summary>The HTTP status, or 0 if no answer came.</summary>
        public int Status { get; }

        /// <summary>The server's document, with such members as `op` or `found`.</summary>
        public JObject Problem { get; }

        /// <summary>Of an edit: true if it may have been applied all the same.</summary>
        public bool IsUncertain { get; internal set; }

        // A `key` names a damaged chunk, which no waiting mends.
        public bool IsTemporary => !IsFinal && TemporaryStatuses.Contains(Status) && Problem["key"] == null;

        /// <summary>The client has tried often enough.</summary>
        internal bool IsFinal { get; set; }

        internal TimeSpan? RetryAfter { get; set; }

        internal static TerrainException Of(int status, JObject problem) =>
            new TerrainException(status, (string)problem?["detail"] ?? $"the server answered {status}", problem);
    }
}
