using System.Collections.Generic;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Chunkserve
{
    /// <summary>A region, as a listing names it.</summary>
    public sealed class Entry
    {
        internal Entry(JToken entry)
        {
            Id = (string)entry["id"];
            Etag = (string)entry["etag"];
            OriginCell = entry["origin"].Select(x => (int)x).ToArray();
        }

        public string Id { get; }
        public string Etag { get; }
        public int[] OriginCell { get; }
    }

    public sealed class StreamUpdate
    {
        // Read member by member, as Unity strips what only reflection would use.
        internal StreamUpdate(JObject message, byte[] glb)
        {
            Put = message["put"].Select(entry => new Entry(entry)).ToList();
            Remove = message["remove"].Select(id => (string)id).ToList();
            Glb = glb;
            Palette = message["palette"] as JArray;
            Shapes = message["shapes"] as JArray;
            Data = message["data"] as JArray ?? new JArray();
            CenterChunk = message["player"].Select(x => (int)x).ToArray();
            IsWhole = (int)message["pending"] == 0;
            Synced = (int?)message["synced"] ?? 0;
        }

        /// <summary>Regions to add, or to replace if the id is held.</summary>
        public IReadOnlyList<Entry> Put { get; }

        public IReadOnlyList<string> Remove { get; }

        /// <summary>One node for each of Put, named by its id.</summary>
        public byte[] Glb { get; }

        internal JArray Palette { get; }
        internal JArray Shapes { get; }
        internal JArray Data { get; }
        // Of its connection.
        internal bool IsFirst { get; set; }
        internal int[] CenterChunk { get; }
        internal bool IsWhole { get; }
        internal int Synced { get; }
    }
}
