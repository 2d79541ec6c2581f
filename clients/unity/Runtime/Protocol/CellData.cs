using System.Collections.Generic;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Chunkserve
{
    /// <summary>A copy of the data on the view's cells, kept as docs/stream.md describes.</summary>
    sealed class CellData
    {
        readonly Dictionary<string, JToken> entries = new Dictionary<string, JToken>();

        public JObject At(int[] cell) => entries.TryGetValue(KeyOf(cell), out var entry) ? (JObject)entry["data"] : null;

        /// <summary>Returns the cells whose data came, changed or went.</summary>
        public List<int[]> Apply(StreamUpdate update)
        {
            var touched = new Dictionary<string, int[]>();
            // Each connection sends all of the data again.
            if (update.IsFirst)
            {
                foreach (var held in entries) touched[held.Key] = CellOf(held.Value);
                entries.Clear();
            }
            foreach (var entry in update.Data)
            {
                var cell = CellOf(entry);
                var key = KeyOf(cell);
                touched[key] = cell;
                if (entry["data"] is JObject) entries[key] = entry;
                else entries.Remove(key);
            }
            return touched.Values.ToList();
        }

        static int[] CellOf(JToken entry) => entry["at"].Select(x => (int)x).ToArray();

        static string KeyOf(int[] cell) => string.Join(",", cell);
    }
}
