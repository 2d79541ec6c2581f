export class Credentials {
    /**
     * @param {URL} base
     * @param {Options["token"]} source
     * @param {{signal: AbortSignal, onChange: () => void}} owner
     */
    constructor(base: URL, source: Options["token"], { signal, onChange }: {
        signal: AbortSignal;
        onChange: () => void;
    });
    /** @type {string | null} */
    token: string | null;
    /** @type {Grant | null} */
    grant: Grant | null;
    /** The token to send now, if there is one. */
    current(): Promise<string | null>;
    /**
     * If the new token is refused, the old one stays.
     * @param {Options["token"] | null} source
     */
    replace(source: Options["token"] | null): Promise<void>;
    /**
     * Takes note of a 401, and tells whether another token is worth a try.
     * @param {string | null} token The one that was sent.
     */
    refused(token: string | null): boolean;
    #private;
}
import type { Grant } from "./types.js";
import type { Options } from "./types.js";
