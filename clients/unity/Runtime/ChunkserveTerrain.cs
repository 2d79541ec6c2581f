// Not compiled or run in Unity. What it calls in Protocol/ is tested under Mono.

using System;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;
using UnityEngine;

namespace Chunkserve
{
    /// <summary>The terrain of a chunkserve world around one player: meshes, colliders and edits.</summary>
    public sealed class ChunkserveTerrain : MonoBehaviour
    {
        const float IntoSurfaceCells = 0.01f;

        [Tooltip("Read when the component wakes.")]
        public TerrainOptions Options = new TerrainOptions();

        [Tooltip("What the terrain follows.")]
        public Transform Player;

        [Tooltip("The server's cell at this object's position. In play, change it with ShiftOrigin.")]
        public Vector3Int OriginCell;

        RegionObjects regions;

        /// <summary>The terrain and the player have moved by this. Move the rest of the scene by it too.</summary>
        public event Action<Vector3> OriginShifted;

        /// <summary>The token, the state and its event, the palette, and edits of any kind.</summary>
        public TerrainClient Client { get; private set; }

        /// <summary>The server's cell that holds a point of the scene.</summary>
        public Vector3Int CellAt(Vector3 point) =>
            OriginCell + Vector3Int.FloorToInt(Flip(transform.InverseTransformPoint(point)));

        public Vector3Int CellBehind(RaycastHit hit) => CellAt(hit.point - IntoSurfaceCells * hit.normal);

        /// <summary>The cell to build in: the next one, also from a face inside a shaped cell. On a wedge's slope, the wedge's.</summary>
        public Vector3Int CellBefore(RaycastHit hit)
        {
            var step = Placing.StepOut(ToServer(hit.normal));
            return CellBehind(hit) + new Vector3Int(step[0], step[1], step[2]);
        }

        /// <summary>The rotation that a player expects of a shape that they place at a ray's hit.</summary>
        public int RotationFor(string shape, Ray ray, RaycastHit hit)
        {
            var point = Flip(transform.InverseTransformPoint(hit.point));
            return Placing.RotationFor(shape, new double[] { point.x, point.y, point.z }, ToServer(hit.normal), ToServer(ray.direction));
        }

        /// <summary>`content` is a material's name, or any other way to give a cell.</summary>
        public Task<JObject> Set(Vector3Int cell, JToken content) =>
            Client.Edit(new JObject { ["op"] = "set", ["at"] = new JArray(cell.x, cell.y, cell.z), ["cell"] = content });

        public Task<JObject> Set(Vector3Int cell, string material, string shape, int rotation) =>
            Set(cell, new JObject { ["material"] = material, ["shape"] = shape, ["rotation"] = rotation });

        /// <summary>Whether the ground at a point has come. Until it has, hold a body there still.</summary>
        public bool HasCollidersAt(Vector3 point)
        {
            var cell = CellAt(point);
            return Client.HasCollidersAt(cell.x, cell.y, cell.z);
        }

        /// <summary>Adds to OriginCell, and moves the player so that it stays in its cell. Nothing reloads.</summary>
        public void ShiftOrigin(Vector3Int cells)
        {
            var offset = transform.TransformVector(-Flip(cells));
            OriginCell += cells;
            regions.PlaceAll();
            if (Player != null) Player.position += offset;
            // Or a CharacterController goes back to where it was.
            Physics.SyncTransforms();
            OriginShifted?.Invoke(offset);
        }

        // glTFast negates x on import, so all that crosses between server and scene is flipped too.
        internal static Vector3 Flip(Vector3 point) => new Vector3(-point.x, point.y, point.z);

        double[] ToServer(Vector3 direction)
        {
            var way = Flip(transform.InverseTransformDirection(direction)).normalized;
            return new double[] { way.x, way.y, way.z };
        }

        void Awake()
        {
            regions = new RegionObjects(this);
            Client = new TerrainClient(Options, regions);
            Client.StateChanged += state =>
            {
                if (state == TerrainState.Failed) Debug.LogError($"chunkserve: {Client.Problem.Message}", this);
                else if (Client.Problem != null) Debug.LogWarning($"chunkserve: {Client.Problem.Message}", this);
            };
        }

        void Update()
        {
            if (Player == null || Client == null) return;
            var cell = CellAt(Player.position);
            Client.Move(cell.x, cell.y, cell.z);
        }

        void OnDestroy()
        {
            Client?.Dispose();
            regions.Dispose();
        }
    }
}
