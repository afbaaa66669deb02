/** The driver has no public way to send a document that is already BSON, so its own class for that is declared here. */
declare module 'mongodb/lib/cmap/commands.js' {
  /** As the value of a field of a command, it is sent beside the command as OP_MSG's document sequence. */
  export class DocumentSequence {
    constructor(field: string);
    push(document: object, bytes: Uint8Array): number;
  }
}

/** Nor has it a public way to change how a command is written. Its option `connectionType` takes a subclass of this. */
declare module 'mongodb/lib/cmap/connection.js' {
  import { EventEmitter } from 'node:events';

  export class Connection extends EventEmitter {
    /** Why the connection has closed. It is set before the `close` event. */
    protected error: Error | null;
    writeCommand(command: object, options: object): Promise<void>;
  }
}

/** Nor has it a public way to send a command to the server that took an earlier one. */
declare module 'mongodb/lib/operations/run_command.js' {
  export class RunCommandOperation {
    constructor(namespace: object, command: object, options: object);
    /** Set when the operation has run. */
    server: object | undefined;
    hasAspect(aspect: symbol): boolean;
  }
}

declare module 'mongodb/lib/operations/operation.js' {
  export const Aspect: { readonly MUST_SELECT_SAME_SERVER: symbol };
}

declare module 'mongodb/lib/operations/execute_operation.js' {
  export function executeOperation(client: object, operation: object): Promise<unknown>;
}

declare module 'mongodb/lib/utils.js' {
  export function ns(namespace: string): object;
}
