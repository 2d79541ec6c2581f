using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

namespace Chunkserve
{
    /// <summary>What shows the terrain. Each method must swap all of an update within one frame, or throw.</summary>
    public interface ITerrainScene
    {
        Task SwapMeshes(StreamUpdate update);

        void SwapColliders(StreamUpdate update, IReadOnlyDictionary<string, ColliderMesh> meshes);
    }

    /// <summary>
    /// One player's view of a world. Use it from one thread with a SynchronizationContext, such as Unity's main
    /// thread. Its events come on that thread, and its reading is done on others.
    /// </summary>
    public sealed class TerrainClient : IDisposable
    {
        static readonly TimeSpan RequestTimeout = TimeSpan.FromSeconds(30);

        readonly CancellationTokenSource life = new CancellationTokenSource();
        readonly List<RegionStream> streams = new List<RegionStream>();
        readonly CellData data = new CellData();
        readonly TerrainOptions options;
        readonly ITerrainScene scene;
        readonly Requests requests;
        readonly Edits edits;
        readonly int colliderRadius;
        TaskCompletionSource<bool> changed = new TaskCompletionSource<bool>();
        string token;
        bool isRunning;
        int lastSyncId;
        // The chunks whose colliders are all in, corners included.
        int[] lowChunk = { 1, 1, 1 }, highChunk = { 0, 0, 0 };

        /// <summary>It connects at the first Move.</summary>
        public TerrainClient(TerrainOptions options, ITerrainScene scene)
        {
            var server = options.Server.Trim().TrimEnd('/');
            if (!server.StartsWith("http://") && !server.StartsWith("https://"))
                throw new ArgumentException("the server's address must start with http:// or https://");
            this.options = options;
            this.scene = scene;
            colliderRadius = options.ColliderRadius;
            requests = new Requests(server, life.Token);
            edits = new Edits(requests, () => token, error => EditRetrying?.Invoke(error), life.Token);
            streams.Add(new RegionStream(server, options.MeshQuery, SwapMeshes, Announce));
            if (colliderRadius != 0) streams.Add(new RegionStream(server, options.ColliderQuery, SwapColliders, Announce));
        }

        public event Action<TerrainState> StateChanged;

        /// <summary>An attempt to send a batch has failed, and another will follow.</summary>
        public event Action<TerrainException> EditRetrying;

        /// <summary>The cells whose data came, changed or went. After a lost connection, all are named again.</summary>
        public event Action<IReadOnlyList<int[]>> DataChanged;

        public TerrainState State { get; private set; } = TerrainState.Loading;

        /// <summary>Why the state is Offline, Locked or Failed.</summary>
        public TerrainException Problem => streams.OrderBy(stream => stream.State).Last().Problem;

        /// <summary>The world's materials, as /v1/world lists them.</summary>
        public JArray Palette { get; private set; } = new JArray();

        /// <summary>The world's shapes, as /v1/world lists them.</summary>
        public JArray Shapes { get; private set; } = new JArray();

        /// <summary>For edits, and for a private server. Set a new one before the old one expires.</summary>
        public string Token
        {
            get => token;
            set
            {
                token = string.IsNullOrWhiteSpace(value) ? null : value.Trim();
                streams.ForEach(stream => stream.SetToken(token));
                Announce();
            }
        }

        /// <summary>The player's cell. Cheap enough for every frame: only a move that shifts the view is sent.</summary>
        public void Move(int x, int y, int z)
        {
            var cell = new[] { x, y, z };
            foreach (var stream in streams)
            {
                stream.Move(cell);
                if (!isRunning) Follow(stream);
            }
            isRunning = true;
        }

        /// <summary>Whether the ground in a cell has come. Until it has, hold a body there still.</summary>
        public bool HasCollidersAt(int x, int y, int z) =>
            Coordinates.ChunkOf(new[] { x, y, z })
                .Select((chunk, axis) => lowChunk[axis] <= chunk && chunk <= highChunk[axis])
                .All(isInside => isInside);

        /// <summary>With the option Data: the members of a cell's data that the token may see, or null if it has none.</summary>
        public JObject DataAt(int x, int y, int z) => data.At(new[] { x, y, z });

        /// <summary>
        /// Applies a batch after the earlier ones, and at most once however often it must be sent.
        /// A TerrainException means that nothing was changed, unless it IsUncertain.
        /// </summary>
        public Task<JObject> Edit(params JObject[] ops) => edits.Send(new JArray(ops), false, options.EditTimeoutSeconds);

        /// <summary>The same, but cells that the token may not change are left, and counted in `skipped`.</summary>
        public Task<JObject> EditPartially(params JObject[] ops) =>
            edits.Send(new JArray(ops), true, options.EditTimeoutSeconds);

        /// <summary>Any other route of the world, such as "/v1/world". It is a POST if there is a body.</summary>
        public Task<JObject> Request(string path, JObject body = null) =>
            requests.Send(path, body?.ToString(Formatting.None), token, RequestTimeout);

        /// <summary>
        /// Waits until the view is whole and shows this client's edits so far, through any lost connection.
        /// Throws Problem if the state is Locked or Failed instead.
        /// </summary>
        public async Task Settled()
        {
            await edits.Ended;
            var id = ++lastSyncId;
            streams.ForEach(stream => stream.Sync(id, edits.Revision));
            while (streams.Any(stream => stream.Synced < id))
            {
                life.Token.ThrowIfCancellationRequested();
                if (State >= TerrainState.Locked) throw Problem;
                await changed.Task;
            }
        }

        public void Dispose()
        {
            life.Cancel();
            requests.Dispose();
            changed.TrySetResult(true);
        }

        // As `async void`, so that what a handler of StateChanged throws is reported.
        async void Follow(RegionStream stream) => await stream.Run(life.Token);

        async Task SwapMeshes(StreamUpdate update)
        {
            Palette = update.Palette ?? Palette;
            Shapes = update.Shapes ?? Shapes;
            await scene.SwapMeshes(update);
            var cells = data.Apply(update);
            if (cells.Count > 0) DataChanged?.Invoke(cells);
        }

        async Task SwapColliders(StreamUpdate update)
        {
            var meshes = await Task.Run(() => ColliderMesh.ReadAll(update.Glb));
            life.Token.ThrowIfCancellationRequested();
            scene.SwapColliders(update, meshes);
            var low = update.CenterChunk.Select(chunk => chunk - colliderRadius);
            var high = update.CenterChunk.Select(chunk => chunk + colliderRadius);
            lowChunk = (update.IsWhole ? low : low.Zip(lowChunk, Math.Max)).ToArray();
            highChunk = (update.IsWhole ? high : high.Zip(highChunk, Math.Min)).ToArray();
        }

        void Announce()
        {
            var before = State;
            var waiting = changed;
            State = streams.Max(stream => stream.State);
            changed = new TaskCompletionSource<bool>(TaskCreationOptions.RunContinuationsAsynchronously);
            waiting.TrySetResult(true);
            if (State != before) StateChanged?.Invoke(State);
        }
    }
}
