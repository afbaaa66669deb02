/** The driver has no public way to send a document that is already BSON, so its own class for that is declared here. */
declare module 'mongodb/lib/cmap/commands.js' {
  /** As the value of a field of a command, it is sent beside the command as OP_MSG's document sequence. */
  export class DocumentSequence {
    constructor(field: string);
    push(document: object, bytes: Uint8Array): number;
  }
}
