// Does with the Unity package's protocol part what the test says, on one thread as Unity would.

using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Net.Sockets;
using System.Text;
using System.Threading;
using System.Threading.Tasks;
using Chunkserve;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

class Puppet : SynchronizationContext, ITerrainScene
{
    readonly BlockingCollection<Action> queue = new BlockingCollection<Action>();
    readonly Thread mainThread = Thread.CurrentThread;
    readonly JObject etags = new JObject(), colliders = new JObject();
    TerrainClient client;
    int puts, retries, loadsToFail, failedLoads, dataChanges;

    static void Main(string[] arguments)
    {
        // A decimal comma must not reach the JSON.
        CultureInfo.DefaultThreadCurrentCulture = Thread.CurrentThread.CurrentCulture = new CultureInfo("de-DE");
        var puppet = new Puppet();
        SetSynchronizationContext(puppet);
        puppet.Obey(new TcpClient("127.0.0.1", int.Parse(arguments[0])).GetStream());
        foreach (var act in puppet.queue.GetConsumingEnumerable()) act();
    }

    public override void Post(SendOrPostCallback callback, object state) => queue.Add(() => callback(state));

    public override SynchronizationContext CreateCopy() => this;

    public async Task SwapMeshes(StreamUpdate update)
    {
        await Task.Yield();
        if (update.Put.Count > 0 && loadsToFail > 0)
        {
            loadsToFail--;
            failedLoads++;
            throw new IOException("no shader");
        }
        var gltf = JObject.Parse(Encoding.UTF8.GetString(update.Glb, 20, BitConverter.ToInt32(update.Glb, 12)));
        var names = gltf["nodes"].Select(node => (string)node["name"]).ToList();
        Swap(etags, update, entry => names.Contains(entry.Id) ? entry.Etag : "not in the file");
        puts += update.Put.Count;
    }

    public void SwapColliders(StreamUpdate update, IReadOnlyDictionary<string, ColliderMesh> meshes) =>
        Swap(colliders, update, entry => new JArray(
            meshes[entry.Id].Indices.SelectMany(index => entry.OriginCell.Select(
                (origin, axis) => origin + (double)meshes[entry.Id].Positions[3 * index + axis]))));

    void Swap(JObject held, StreamUpdate update, Func<Entry, JToken> make)
    {
        if (Thread.CurrentThread != mainThread) Environment.FailFast("the scene was changed from another thread");
        foreach (var id in update.Remove) held.Remove(id);
        foreach (var entry in update.Put) held[entry.Id] = make(entry);
    }

    async void Obey(Stream test)
    {
        var reader = new StreamReader(test);
        var writer = new StreamWriter(test) { AutoFlush = true };
        for (string line; (line = await reader.ReadLineAsync()) != null;)
        {
            var call = JArray.Parse(line);
            writer.WriteLine(new JArray { await Do((string)call[0], call[1]) }.ToString(Formatting.None));
        }
        Environment.Exit(0);
    }

    async Task<JToken> Do(string name, JToken given)
    {
        switch (name)
        {
            case "start":
                var options = new TerrainOptions
                {
                    Server = (string)given[0],
                    Radius = (int)given[1]["radius"],
                    ColliderRadius = (int)given[1]["collider_radius"],
                    EditTimeoutSeconds = (float)given[1]["edit_timeout"],
                    Data = (bool)given[1]["data"],
                };
                client = new TerrainClient(options, this) { Token = (string)given[1]["token"] };
                client.EditRetrying += _ => retries++;
                client.DataChanged += cells => dataChanges += cells.Count;
                dataChanges = puts = retries = loadsToFail = failedLoads = 0;
                return true;
            case "stop":
                client.Dispose();
                etags.RemoveAll();
                colliders.RemoveAll();
                return true;
            case "move":
                client.Move((int)given[0], (int)given[1], (int)given[2]);
                return true;
            case "fail_loads":
                return loadsToFail = (int)given[0];
            case "set_token":
                return client.Token = (string)given[0];
            case "has_colliders_at":
                return client.HasCollidersAt((int)given[0], (int)given[1], (int)given[2]);
            case "settled":
                return await Task.WhenAny(client.Settled()).ContinueWith(ended => !ended.Result.IsFaulted);
            case "edit":
                return new JArray(await Task.WhenAll(given.Select(Edit)));
            case "edit_partially":
                return await client.EditPartially(given[0].Cast<JObject>().ToArray());
            case "request":
                return await client.Request((string)given[0], (JObject)given[1]);
            case "data_at":
                return client.DataAt((int)given[0], (int)given[1], (int)given[2]);
            case "rotations_for":
                return new JArray(given[0].Select(click => Placing.RotationFor(
                    (string)click[0], click[1].ToObject<double[]>(), click[2].ToObject<double[]>(), click[3].ToObject<double[]>())));
            case "colliders":
                return colliders;
            case "report":
                return new JObject
                {
                    ["state"] = client.State.ToString().ToLowerInvariant(),
                    ["detail"] = client.Problem?.Message,
                    ["etags"] = etags,
                    ["materials"] = client.Palette.Count,
                    ["shapes"] = client.Shapes.Count,
                    ["data_changes"] = dataChanges,
                    ["puts"] = puts,
                    ["retries"] = retries,
                    ["failed_loads"] = failedLoads,
                };
            default:
                throw new ArgumentException(name);
        }
    }

    async Task<JObject> Edit(JToken ops)
    {
        try
        {
            var answer = await client.Edit(ops.Cast<JObject>().ToArray());
            answer["status"] = 200;
            return answer;
        }
        catch (TerrainException error)
        {
            error.Problem["status"] = error.Status;
            error.Problem["is_uncertain"] = error.IsUncertain;
            return error.Problem;
        }
    }
}
