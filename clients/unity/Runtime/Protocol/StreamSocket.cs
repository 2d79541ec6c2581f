using System;
using System.IO;
using System.Net.WebSockets;
using System.Text;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

namespace Chunkserve
{
    /// <summary>One WebSocket to the stream: pairs each update with its meshes, and notices a silent server.</summary>
    sealed class StreamSocket : IDisposable
    {
        static readonly TimeSpan PingAfter = TimeSpan.FromSeconds(3), AnswerWithin = TimeSpan.FromSeconds(8);

        readonly ClientWebSocket socket = new ClientWebSocket();
        readonly byte[] buffer = new byte[1 << 16];
        readonly CancellationToken ended;
        Task sending = Task.CompletedTask;
        // Counts the parts of messages, so that a large one on a slow line is not taken for silence.
        volatile int partsHeard;

        public StreamSocket(CancellationToken ended)
        {
            this.ended = ended;
        }

        public Task Connect(Uri address) => Watch(socket.ConnectAsync(address, ended));

        /// <summary>A failure shows when the next update is read.</summary>
        public void Send(JObject message)
        {
            sending = Task.WhenAny(SendAfter(sending, Encoding.UTF8.GetBytes(message.ToString(Formatting.None))));
        }

        public async Task<StreamUpdate> NextUpdate()
        {
            var reading = Task.Run(ReadUpdate);
            await Watch(reading);
            return await reading;
        }

        public void Dispose()
        {
            socket.Abort();
            socket.Dispose();
        }

        // A ClientWebSocket takes one message at a time.
        async Task SendAfter(Task turn, byte[] text)
        {
            await turn;
            await socket.SendAsync(new ArraySegment<byte>(text), WebSocketMessageType.Text, true, ended);
        }

        async Task Watch(Task work)
        {
            while (!await EndsWithin(work, PingAfter))
            {
                var heard = partsHeard;
                if (socket.State == WebSocketState.Open) Send(new JObject { ["type"] = "ping" });
                if (!await EndsWithin(work, AnswerWithin, () => heard != partsHeard) && heard == partsHeard)
                    throw new TerrainException(0, "the server has stopped answering");
            }
            await work;
        }

        // In short waits, so that a game which stood still does not count that time against the server.
        async Task<bool> EndsWithin(Task work, TimeSpan time, Func<bool> stopsEarly = null)
        {
            for (var second = 0; second < time.TotalSeconds && stopsEarly?.Invoke() != true; second++)
            {
                if (await Task.WhenAny(work, Task.Delay(1000, ended)) == work) return true;
                ended.ThrowIfCancellationRequested();
            }
            return false;
        }

        async Task<StreamUpdate> ReadUpdate()
        {
            while (true)
            {
                var message = Json.Parse(Encoding.UTF8.GetString(await ReadMessage()));
                var type = (string)message["type"];
                if (type == "error") throw TerrainException.Of((int)message["status"], message);
                if (type == "update") return new StreamUpdate(message, await ReadMessage());
            }
        }

        async Task<byte[]> ReadMessage()
        {
            var message = new MemoryStream();
            WebSocketReceiveResult part;
            do
            {
                part = await socket.ReceiveAsync(new ArraySegment<byte>(buffer), ended);
                if (part.MessageType == WebSocketMessageType.Close) throw new IOException("the server closed it");
                partsHeard++;
                message.Write(buffer, 0, part.Count);
            } while (!part.EndOfMessage);
            return message.ToArray();
        }
    }
}
