// Keeps the terrain around a player loaded, with colliders near by. Needs the package com.unity.cloud.gltfast 6.
// Attach it to an empty GameObject at the scene's origin and set Player.

using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Net.Http;
using System.Net.Http.Headers;
using System.Net.WebSockets;
using System.Text;
using System.Threading;
using System.Threading.Tasks;
using GLTFast;
using UnityEngine;

public class ChunkserveTerrain : MonoBehaviour
{
    const int RetryMilliseconds = 2000;
    const int ReportMilliseconds = 100;

    public string Server = "http://127.0.0.1:8000";
    public Transform Player;
    public int Radius = 8;
    [Tooltip("Needed only by a server that runs with --private.")]
    public string Token = "";
    [Tooltip("The server's cell at the scene's origin. Change it with ShiftOrigin.")]
    public Vector3Int OriginCell;

    /// <summary>Raised when the view is whole. Keep the player from falling until the first time.</summary>
    public event Action CaughtUp;

    [Serializable]
    class Entry
    {
        public string id, etag, url, collider_url;
        public int[] origin;
    }

    [Serializable]
    class Message
    {
        public string type, detail;
        public int pending;
        public Entry[] put;
        public string[] remove;
    }

    class Region : IDisposable
    {
        public Entry Entry;
        public GameObject Root;
        public readonly List<GltfImport> Files = new List<GltfImport>();

        public void Dispose()
        {
            Destroy(Root);
            Files.ForEach(file => file.Dispose());
        }
    }

    readonly Dictionary<string, Region> regions = new Dictionary<string, Region>();
    readonly HttpClient http = new HttpClient();
    readonly CancellationTokenSource destroyed = new CancellationTokenSource();

    // glTFast negates x on import, so everything that crosses between server and scene is flipped too.
    static Vector3 Flip(Vector3 point) => new Vector3(-point.x, point.y, point.z);

    /// <summary>The server's cell that a ray hit, to send in an edit.</summary>
    public Vector3Int CellOf(RaycastHit hit) =>
        OriginCell + Vector3Int.FloorToInt(Flip(hit.point - 0.01f * hit.normal));

    /// <summary>Moves the scene's origin by whole cells. Move the rest of your scene by the result too.</summary>
    public Vector3 ShiftOrigin(Vector3Int cells)
    {
        var shift = -Flip(cells);
        OriginCell += cells;
        Player.position += shift;
        foreach (var region in regions.Values) region.Root.transform.localPosition += shift;
        return shift;
    }

    async void Start()
    {
        if (Token != "") http.DefaultRequestHeaders.Authorization = new AuthenticationHeaderValue("Bearer", Token);
        while (!destroyed.IsCancellationRequested)
        {
            try
            {
                await FollowStream();
            }
            catch (Exception error)
            {
                if (!destroyed.IsCancellationRequested) Debug.LogWarning($"chunkserve: {error.Message}");
            }
            await Task.Delay(RetryMilliseconds);
        }
    }

    void OnDestroy()
    {
        destroyed.Cancel();
        http.Dispose();
        foreach (var region in regions.Values) region.Dispose();
    }

    async Task FollowStream()
    {
        using var socket = new ClientWebSocket();
        var address = "ws" + Server.Substring("http".Length);
        await socket.ConnectAsync(new Uri($"{address}/v1/stream?format=urls&ao=true&radius={Radius}"), destroyed.Token);
        var have = string.Join(",", regions.Select(pair => $"\"{pair.Key}\":\"{pair.Value.Entry.etag}\""));
        await Move(socket, $",\"have\":{{{have}}}" + (Token == "" ? "" : $",\"token\":\"{Token}\""));
        _ = ReportMoves(socket); // ends with the socket
        while (true) await Apply(await Receive(socket));
    }

    async Task ReportMoves(ClientWebSocket socket)
    {
        while (socket.State == WebSocketState.Open)
        {
            await Task.Delay(ReportMilliseconds, destroyed.Token);
            await Move(socket, "");
        }
    }

    Task Move(ClientWebSocket socket, string extras)
    {
        var here = Flip(Player.position);
        double x = (double)OriginCell.x + here.x, y = (double)OriginCell.y + here.y, z = (double)OriginCell.z + here.z;
        var json = FormattableString.Invariant($"{{\"type\":\"move\",\"position\":[{x},{y},{z}]{extras}}}");
        var bytes = new ArraySegment<byte>(Encoding.UTF8.GetBytes(json));
        return socket.SendAsync(bytes, WebSocketMessageType.Text, true, destroyed.Token);
    }

    async Task<Message> Receive(ClientWebSocket socket)
    {
        using var text = new MemoryStream();
        var buffer = new byte[16384];
        WebSocketReceiveResult part;
        do
        {
            part = await socket.ReceiveAsync(new ArraySegment<byte>(buffer), destroyed.Token);
            if (part.MessageType == WebSocketMessageType.Close) throw new IOException("the stream closed");
            text.Write(buffer, 0, part.Count);
        } while (!part.EndOfMessage);
        return JsonUtility.FromJson<Message>(Encoding.UTF8.GetString(text.ToArray()));
    }

    async Task Apply(Message message)
    {
        if (message.type == "error") throw new IOException(message.detail);
        var loaded = message.put.Select(entry => new Region { Entry = entry, Root = new GameObject(entry.id) }).ToList();
        try
        {
            await Task.WhenAll(loaded.Select(Load));
            destroyed.Token.ThrowIfCancellationRequested();
        }
        catch
        {
            loaded.ForEach(region => region.Dispose());
            throw;
        }

        // Nothing is awaited from here on, so no frame shows a hole or an overlap.
        foreach (var id in message.remove) Drop(id);
        foreach (var region in loaded)
        {
            var origin = region.Entry.origin;
            region.Root.transform.SetParent(transform, false);
            region.Root.transform.localPosition = Flip(new Vector3Int(origin[0], origin[1], origin[2]) - OriginCell);
            region.Root.SetActive(true);
            Drop(region.Entry.id);
            regions[region.Entry.id] = region;
        }
        if (message.pending == 0) CaughtUp?.Invoke();
    }

    void Drop(string id)
    {
        if (regions.Remove(id, out var region)) region.Dispose();
    }

    async Task Load(Region region)
    {
        region.Root.SetActive(false);
        var visible = await Import(region, region.Entry.url);
        await visible.InstantiateMainSceneAsync(region.Root.transform);
        if (string.IsNullOrEmpty(region.Entry.collider_url)) return;

        var solid = new GameObject("collider").transform;
        solid.SetParent(region.Root.transform, false);
        await (await Import(region, region.Entry.collider_url)).InstantiateMainSceneAsync(solid);
        foreach (var filter in solid.GetComponentsInChildren<MeshFilter>(true))
        {
            filter.gameObject.AddComponent<MeshCollider>().sharedMesh = filter.sharedMesh;
            filter.GetComponent<Renderer>().enabled = false;
        }
    }

    async Task<GltfImport> Import(Region region, string path)
    {
        var file = new GltfImport();
        region.Files.Add(file);
        if (!await file.Load(await http.GetByteArrayAsync(Server + path))) throw new IOException($"could not load {path}");
        return file;
    }
}
