using System;
using System.Diagnostics;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

namespace Chunkserve
{
    /// <summary>Sends batches in their order, each under one idempotency key until its outcome is known.</summary>
    sealed class Edits
    {
        const double FirstAttemptSeconds = 4;

        readonly Requests requests;
        readonly Func<string> token;
        readonly Action<TerrainException> onRetry;
        readonly CancellationToken closed;

        public Edits(Requests requests, Func<string> token, Action<TerrainException> onRetry, CancellationToken closed)
        {
            this.requests = requests;
            this.token = token;
            this.onRetry = onRetry;
            this.closed = closed;
        }

        /// <summary>The newest that any batch made.</summary>
        public long Revision { get; private set; }

        /// <summary>Completes when all batches so far have ended, well or not.</summary>
        public Task Ended { get; private set; } = Task.CompletedTask;

        public Task<JObject> Send(JArray ops, bool partial, double timeoutSeconds)
        {
            var batch = new JObject { ["ops"] = ops };
            if (partial) batch["partial"] = true;
            var answer = Deliver(Ended, batch.ToString(Formatting.None), timeoutSeconds);
            Ended = Task.WhenAny(answer);
            return answer;
        }

        async Task<JObject> Deliver(Task turn, string body, double timeoutSeconds)
        {
            var clock = Stopwatch.StartNew();
            await turn;
            // A key belongs to its author, so all attempts keep the token too.
            string key = Guid.NewGuid().ToString(), author = token();
            var error = new TerrainException(0, "the edit ran out of time");
            for (var attempt = 1; ; attempt++)
            {
                var seconds = Math.Min(FirstAttemptSeconds * attempt, timeoutSeconds - clock.Elapsed.TotalSeconds);
                if (seconds <= 0) throw error;
                try
                {
                    var answer = await requests.Send("/v1/edits", body, author, TimeSpan.FromSeconds(seconds), key);
                    Revision = (long)answer["revision"];
                    return answer;
                }
                catch (TerrainException failure)
                {
                    failure.IsUncertain = LeavesDoubt(failure, error.IsUncertain);
                    error = failure;
                }
                var pause = error.RetryAfter ?? Backoff.After(attempt - 1);
                if (!error.IsTemporary || (clock.Elapsed + pause).TotalSeconds >= timeoutSeconds) throw error;
                onRetry(error);
                await Task.Delay(pause, closed);
            }
        }

        static bool LeavesDoubt(TerrainException failure, bool wasInDoubt)
        {
            // The server would have given a batch's first answer instead of these, so no attempt was applied.
            if (failure.Status == 409 || failure.Status == 422) return false;
            return wasInDoubt || (failure.IsTemporary && failure.Status != 429);
        }
    }
}
