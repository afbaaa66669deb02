// What the library and the process of its node tell each other.

/** The node's first and only message. */
export type Report = { readonly uri: string; readonly dataDir: string } | { readonly error: string };
