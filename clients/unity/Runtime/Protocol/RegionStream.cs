using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;

namespace Chunkserve
{
    /// <summary>From best to worst. Offline ends by itself, Locked with a new token, and Failed never.</summary>
    public enum TerrainState { Ready, Loading, Offline, Locked, Failed }

    /// <summary>Keeps one set of regions in step with the server, and resumes after a break.</summary>
    sealed class RegionStream
    {
        const int LoadAttempts = 3;

        readonly Dictionary<string, string> etags = new Dictionary<string, string>();
        readonly Uri address;
        readonly Func<StreamUpdate, Task> apply;
        readonly Action onChange;
        StreamSocket socket;
        string token;
        int[] playerCell;
        // The chunk that the server centres the view on, once it has read all that was sent.
        int[] centerChunk;
        StreamUpdate applied;
        JObject sync;
        int failures;
        // Since the view was last whole, as good updates may come before the bad one each time.
        int failedLoads;
        TaskCompletionSource<bool> tokenChanged = new TaskCompletionSource<bool>();

        public RegionStream(string server, string query, Func<StreamUpdate, Task> apply, Action onChange)
        {
            address = new Uri($"ws{server.Substring("http".Length)}/v1/stream?format=glb&{query}");
            this.apply = apply;
            this.onChange = onChange;
        }

        public TerrainException Problem { get; private set; }

        /// <summary>The last id given to Sync that has been answered.</summary>
        public int Synced { get; private set; }

        public TerrainState State
        {
            get
            {
                if (Problem == null)
                {
                    var isWhole = applied != null && applied.IsWhole && applied.CenterChunk.SequenceEqual(centerChunk);
                    return isWhole ? TerrainState.Ready : TerrainState.Loading;
                }
                if (Problem.IsTemporary) return TerrainState.Offline;
                return Problem.Status == 401 ? TerrainState.Locked : TerrainState.Failed;
            }
        }

        public void Move(int[] cell)
        {
            playerCell = cell;
            if (socket == null || !Coordinates.Leaves(cell, centerChunk)) return;
            SendMove(new JObject());
            onChange();
        }

        public void SetToken(string value)
        {
            if (value == token) return;
            token = value;
            // A stream cannot give up its token, so it starts again.
            if (token == null) socket?.Dispose();
            else socket?.Send(new JObject { ["type"] = "token", ["token"] = token });
            if (State == TerrainState.Locked) Problem = null;
            tokenChanged.TrySetResult(true);
        }

        /// <summary>Asks to be told when the view is whole and shows that revision.</summary>
        public void Sync(int id, long revision)
        {
            sync = new JObject { ["type"] = "sync", ["id"] = id, ["revision"] = revision };
            socket?.Send(sync);
        }

        public async Task Run(CancellationToken closed)
        {
            while (State != TerrainState.Failed)
            {
                tokenChanged = new TaskCompletionSource<bool>(TaskCreationOptions.RunContinuationsAsynchronously);
                var problem = await FollowUntilBroken(closed);
                socket = null;
                applied = null;
                if (closed.IsCancellationRequested) return;
                // The token that was refused may have been replaced since.
                if (problem.Status == 401 && tokenChanged.Task.IsCompleted) continue;
                Problem = problem;
                onChange();
                if (problem.IsTemporary) await Task.WhenAny(Task.Delay(Backoff.After(failures++), closed));
                if (problem.Status == 401) await Task.WhenAny(tokenChanged.Task, Task.Delay(Timeout.Infinite, closed));
            }
        }

        async Task<TerrainException> FollowUntilBroken(CancellationToken closed)
        {
            using (var opened = new StreamSocket(closed))
            {
                try
                {
                    await opened.Connect(address);
                    socket = opened;
                    var have = new JObject(etags.Select(held => new JProperty(held.Key, held.Value)));
                    SendMove(new JObject { ["have"] = have, ["token"] = token });
                    if (sync != null) socket.Send(sync);
                    while (true) await Apply(await socket.NextUpdate(), closed);
                }
                catch (Exception cause)
                {
                    var message = $"the stream from {address.Authority} failed: {cause.Message}";
                    return cause as TerrainException ?? new TerrainException(0, message, cause: cause);
                }
            }
        }

        async Task Apply(StreamUpdate update, CancellationToken closed)
        {
            closed.ThrowIfCancellationRequested();
            update.IsFirst = applied == null;
            try
            {
                await apply(update);
            }
            catch (Exception cause)
            {
                var message = $"an update could not be loaded: {cause.Message}";
                throw new TerrainException(0, message, cause: cause) { IsFinal = ++failedLoads >= LoadAttempts };
            }
            if (update.IsWhole) failedLoads = 0;
            foreach (var id in update.Remove) etags.Remove(id);
            foreach (var entry in update.Put) etags[entry.Id] = entry.Etag;
            applied = update;
            Synced = Math.Max(Synced, update.Synced);
            Problem = null;
            failures = 0;
            onChange();
        }

        void SendMove(JObject message)
        {
            centerChunk = Coordinates.ChunkOf(playerCell);
            message["type"] = "move";
            message["position"] = new JArray(playerCell.Select(x => x + 0.5));
            socket.Send(message);
        }
    }
}
