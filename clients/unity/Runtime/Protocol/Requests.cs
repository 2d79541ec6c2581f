using System;
using System.IO;
using System.Net;
using System.Net.Http;
using System.Text;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;

namespace Chunkserve
{
    /// <summary>JSON requests to one world.</summary>
    sealed class Requests : IDisposable
    {
        readonly HttpClient http = new HttpClient { Timeout = Timeout.InfiniteTimeSpan };
        readonly string server;
        readonly CancellationToken closed;

        public Requests(string server, CancellationToken closed)
        {
            this.server = server;
            this.closed = closed;
        }

        /// <summary>A POST if there is a body.</summary>
        public async Task<JObject> Send(string path, string body, string token, TimeSpan timeout, string key = null)
        {
            closed.ThrowIfCancellationRequested();
            using (var attempt = CancellationTokenSource.CreateLinkedTokenSource(closed))
            using (var request = new HttpRequestMessage(body == null ? HttpMethod.Get : HttpMethod.Post, server + path))
            {
                if (body != null) request.Content = new StringContent(body, Encoding.UTF8, "application/json");
                if (token != null) request.Headers.TryAddWithoutValidation("Authorization", "Bearer " + token);
                if (key != null) request.Headers.Add("Idempotency-Key", key);
                attempt.CancelAfter(timeout);
                try
                {
                    using (var response = await http.SendAsync(request, attempt.Token)) return await Read(response);
                }
                catch (Exception cause) when (IsOfTransport(cause))
                {
                    closed.ThrowIfCancellationRequested();
                    throw new TerrainException(0, $"got no answer from {server}", cause: cause);
                }
            }
        }

        public void Dispose() => http.Dispose();

        static bool IsOfTransport(Exception cause) =>
            cause is HttpRequestException || cause is WebException || cause is IOException
            || cause is OperationCanceledException || cause is ObjectDisposedException;

        static async Task<JObject> Read(HttpResponseMessage response)
        {
            var isJson = response.Content.Headers.ContentType?.MediaType.EndsWith("json") ?? false;
            var document = isJson ? Json.Parse(await response.Content.ReadAsStringAsync()) : null;
            if (response.IsSuccessStatusCode && isJson) return document;
            var error = TerrainException.Of((int)response.StatusCode, document);
            error.RetryAfter = response.Headers.RetryAfter?.Delta;
            throw error;
        }
    }
}
