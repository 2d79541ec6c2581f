using System.IO;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

namespace Chunkserve
{
    /// <summary>Reads the server's JSON.</summary>
    static class Json
    {
        // JObject.Parse would turn a sign's text into a DateTime if it looked like one.
        public static JObject Parse(string text) =>
            JObject.Load(new JsonTextReader(new StringReader(text)) { DateParseHandling = DateParseHandling.None, MaxDepth = null });
    }
}
