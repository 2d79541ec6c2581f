using System;

namespace Chunkserve
{
    [Serializable]
    public sealed class TerrainOptions
    {
        /// <summary>The world's address, with its prefix if it has one.</summary>
        public string Server = "http://127.0.0.1:8000";

        /// <summary>How far the view reaches: 0 to 127 chunks of 16 cells.</summary>
        public int Radius = 8;

        /// <summary>How far colliders reach: 1 to 4 chunks, or 0 for none.</summary>
        public int ColliderRadius = 2;

        public bool Textures = true;
        public bool Light = true;
        public bool AmbientOcclusion = true;

        /// <summary>Keeps a copy of the data on nearby cells, for DataAt.</summary>
        public bool Data;

        /// <summary>How long a batch of edits is tried.</summary>
        public float EditTimeoutSeconds = 60;

        internal string MeshQuery =>
            $"radius={Radius}&textures={Textures}&light={Light}&ao={AmbientOcclusion}".ToLowerInvariant()
            + (Data ? "&data=true" : "");

        internal string ColliderQuery => $"collision=true&radius={ColliderRadius}&near={ColliderRadius}";
    }
}
