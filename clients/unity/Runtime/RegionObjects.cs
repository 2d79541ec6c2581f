// Not compiled or run in Unity.

using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Threading.Tasks;
using GLTFast;
using GLTFast.Logging;
using UnityEngine;
using UnityEngine.Rendering;
using Object = UnityEngine.Object;

namespace Chunkserve
{
    /// <summary>The regions' game objects, and the meshes and textures that go when they do.</summary>
    sealed class RegionObjects : ITerrainScene, IDisposable
    {
        readonly Dictionary<string, Region> drawn = new Dictionary<string, Region>();
        readonly Dictionary<string, Region> solid = new Dictionary<string, Region>();
        readonly ChunkserveTerrain terrain;
        bool isDisposed;

        public RegionObjects(ChunkserveTerrain terrain)
        {
            this.terrain = terrain;
        }

        public async Task SwapMeshes(StreamUpdate update)
        {
            if (update.Put.Count == 0)
            {
                Swap(drawn, update, null);
                return;
            }
            var log = new CollectingLogger();
            var file = new GltfImport(logger: log);
            var hidden = new GameObject("loading");
            hidden.SetActive(false);
            try
            {
                var settings = new InstantiationSettings { SceneObjectCreation = SceneObjectCreation.Never };
                var isLoaded = await file.Load(update.Glb, null, new ImportSettings { GenerateMipMaps = true })
                    && await file.InstantiateMainSceneAsync(new GameObjectInstantiator(file, hidden.transform, log, settings));
                if (isDisposed) throw new ObjectDisposedException(nameof(RegionObjects));
                if (!isLoaded) throw new IOException($"glTFast failed: {string.Join("; ", log.Items ?? new LogItem[0])}");

                // Not Transform.Find, which takes the slashes of an id for a path.
                var nodes = hidden.transform.Cast<Transform>().ToDictionary(node => node.name);
                var users = update.Put.Count;
                Action release = () =>
                {
                    if (--users == 0) file.Dispose();
                };
                Swap(drawn, update, entry => new Region { Root = nodes[entry.Id].gameObject, Release = release });
            }
            catch
            {
                file.Dispose();
                throw;
            }
            finally
            {
                // Also after a load that worked, which may have lacked a shader.
                log.LogAll();
                Object.Destroy(hidden);
            }
        }

        public void SwapColliders(StreamUpdate update, IReadOnlyDictionary<string, ColliderMesh> meshes) =>
            Swap(solid, update, entry => ColliderOf(entry.Id, meshes[entry.Id]));

        public void PlaceAll()
        {
            foreach (var region in drawn.Values.Concat(solid.Values)) Place(region);
        }

        public void Dispose()
        {
            isDisposed = true;
            foreach (var id in drawn.Keys.ToList()) Drop(drawn, id);
            foreach (var id in solid.Keys.ToList()) Drop(solid, id);
        }

        void Swap(Dictionary<string, Region> held, StreamUpdate update, Func<Entry, Region> make)
        {
            foreach (var id in update.Remove) Drop(held, id);
            foreach (var entry in update.Put)
            {
                Drop(held, entry.Id);
                var region = held[entry.Id] = make(entry);
                region.OriginCell = new Vector3Int(entry.OriginCell[0], entry.OriginCell[1], entry.OriginCell[2]);
                region.Root.layer = terrain.gameObject.layer;
                region.Root.transform.SetParent(terrain.transform, false);
                Place(region);
            }
        }

        // In whole numbers, as the file's own translations are floats, which blur far from the origin.
        void Place(Region region) =>
            region.Root.transform.localPosition = ChunkserveTerrain.Flip(region.OriginCell - terrain.OriginCell);

        static void Drop(Dictionary<string, Region> held, string id)
        {
            if (!held.Remove(id, out var region)) return;
            if (region.Root != null) region.Root.SetActive(false);
            Object.Destroy(region.Root);
            region.Release();
        }

        static Region ColliderOf(string id, ColliderMesh source)
        {
            var xyz = source.Positions;
            var vertices = new Vector3[xyz.Length / 3];
            for (var i = 0; i < vertices.Length; i++)
                vertices[i] = ChunkserveTerrain.Flip(new Vector3(xyz[3 * i], xyz[3 * i + 1], xyz[3 * i + 2]));
            // Mirrored triangles must wind the other way round.
            var triangles = Enumerable.Reverse(source.Indices).ToArray();
            var mesh = new Mesh { indexFormat = IndexFormat.UInt32, vertices = vertices, triangles = triangles };
            var root = new GameObject($"{id} collider");
            root.AddComponent<MeshCollider>().sharedMesh = mesh;
            return new Region { Root = root, Release = () => Object.Destroy(mesh) };
        }

        sealed class Region
        {
            public GameObject Root;
            public Vector3Int OriginCell;
            public Action Release;
        }
    }
}
