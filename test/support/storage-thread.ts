import { CheckpointWriter } from '../../src/engine/storage/checkpoint/checkpoint-writer.js';
import type { OpenStorageThread, Reply, Request } from '../../src/engine/storage/checkpoint/storage-thread.js';

/**
 * Does the storage thread's work on this thread, where a simulation can order it and a test can watch its files.
 *
 * @param later Runs an action at some later time. Each request is carried out so, and each reply delivered.
 */
export const storageThreadOf =
  (later: (action: () => void) => unknown): OpenStorageThread =>
  (options, onReply) => {
    const writer = new CheckpointWriter(options);
    const requests: Request[] = [];
    const replies: Reply[] = [];
    const deliver = () => replies.length > 0 && onReply(replies.shift() as Reply);
    const work = () => {
      const reply = requests.length > 0 && writer.handle(requests.shift() as Request);
      if (reply && replies.push(reply)) later(deliver);
    };
    return {
      send(request) {
        requests.push(request.kind === 'block' ? { ...request, copy: { ...request.copy } } : request);
        later(work);
      },
      receive() {
        while (replies.length === 0) work();
        return replies.shift() as Reply;
      },
      close() {
        requests.length = replies.length = 0;
        writer.handle({ kind: 'close' });
      },
    };
  };
