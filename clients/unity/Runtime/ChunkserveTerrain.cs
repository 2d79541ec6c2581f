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

        public Vector3Int CellBefore(RaycastHit hit) => CellAt(hit.point + IntoSurfaceCells * hit.normal);

        public Task<JObject> Set(Vector3Int cell, string material) =>
            Client.Edit(new JObject { ["op"] = "set", ["at"] = new JArray(cell.x, cell.y, cell.z), ["cell"] = material });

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
