using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using Newtonsoft.Json.Linq;

namespace Chunkserve
{
    /// <summary>A region's solid boundary, in cells from its origin. Front faces wind counter-clockwise.</summary>
    public sealed class ColliderMesh
    {
        const int JsonLengthAt = 12, JsonAt = 20, ChunkHeaderBytes = 8, UnsignedShort = 5123;

        /// <summary>x, y and z of each vertex.</summary>
        public float[] Positions { get; private set; }

        public int[] Indices { get; private set; }

        /// <summary>By region id, from a plain GLB of colliders.</summary>
        public static Dictionary<string, ColliderMesh> ReadAll(byte[] glb)
        {
            var jsonBytes = BitConverter.ToInt32(glb, JsonLengthAt);
            var gltf = JObject.Parse(Encoding.UTF8.GetString(glb, JsonAt, jsonBytes));
            var bufferAt = JsonAt + jsonBytes + ChunkHeaderBytes;
            return gltf["nodes"].Where(node => node["mesh"] != null).ToDictionary(
                node => (string)node["name"],
                node => gltf["meshes"][(int)node["mesh"]]["primitives"]
                    .Select(primitive => Read(glb, bufferAt, gltf, primitive))
                    .Aggregate(Join));
        }

        // A region's shapes are a primitive of their own.
        static ColliderMesh Join(ColliderMesh first, ColliderMesh second) => new ColliderMesh
        {
            Positions = first.Positions.Concat(second.Positions).ToArray(),
            Indices = first.Indices.Concat(second.Indices.Select(index => index + first.Positions.Length / 3)).ToArray(),
        };

        static ColliderMesh Read(byte[] glb, int bufferAt, JObject gltf, JToken primitive)
        {
            var positions = gltf["accessors"][(int)primitive["attributes"]["POSITION"]];
            var indices = gltf["accessors"][(int)primitive["indices"]];
            var mesh = new ColliderMesh
            {
                Positions = new float[3 * (int)positions["count"]],
                Indices = new int[(int)indices["count"]],
            };

            var at = bufferAt + OffsetOf(gltf, positions);
            var stride = (int)ViewOf(gltf, positions)["byteStride"];
            for (var i = 0; i < mesh.Positions.Length; i++)
                mesh.Positions[i] = BitConverter.ToSingle(glb, at + i / 3 * stride + i % 3 * sizeof(float));

            at = bufferAt + OffsetOf(gltf, indices);
            var isShort = (int)indices["componentType"] == UnsignedShort;
            for (var i = 0; i < mesh.Indices.Length; i++)
                mesh.Indices[i] = isShort ? BitConverter.ToUInt16(glb, at + 2 * i) : BitConverter.ToInt32(glb, at + 4 * i);
            return mesh;
        }

        static JToken ViewOf(JObject gltf, JToken accessor) => gltf["bufferViews"][(int)accessor["bufferView"]];

        static int OffsetOf(JObject gltf, JToken accessor) =>
            ((int?)ViewOf(gltf, accessor)["byteOffset"] ?? 0) + ((int?)accessor["byteOffset"] ?? 0);
    }
}
