import { Args, Flags } from '@oclif/core';
import { ClientCommand } from '../cli/client-command.js';
import { collectionNameArg } from '../cli/input/namespace.js';
import { interruptionBySignal } from '../cli/interruption.js';
import { printable } from '../cli/output/terminal.js';
import type { ImportResult } from '../cli/transfer/import.js';
import { formatCount, formatNumber } from '../cli/units.js';

export default class Import extends ClientCommand {
  static override summary = 'Insert documents from a file of JSON, or from standard input.';
  static override description =
    `The input is Extended JSON, as \`tesela find\` and mongoexport print it: one document a line, an array of documents, or a single document. It may be of any length.

Documents are stored in the order of the input. The import stops at the first one that is malformed or that the node refuses, and names its line. All the documents before that line are then stored, and none after it.`;
  static override examples = [
    { description: 'Load a file:', command: '<%= config.bin %> import shop.orders orders.jsonl' },
    {
      description: 'Write one document:',
      command: `echo '{"_id": 1, "status": "placed"}' | <%= config.bin %> import shop.orders`,
    },
    {
      description: 'Copy some documents to another collection, over those that have the same _id:',
      command: `<%= config.bin %> find shop.orders '{"status": "paid"}' | <%= config.bin %> import shop.paid --upsert`,
    },
  ];
  static override args = {
    namespace: collectionNameArg({ required: true }),
    file: Args.string({ description: 'The file to read. Without it, or with -, standard input.', ignoreStdin: true }),
  };
  static override flags = {
    upsert: Flags.boolean({ summary: 'Replace a document that has the same _id, instead of stopping at it.' }),
  };

  async run(): Promise<ImportResult> {
    const { args, flags } = await this.parse(Import);
    const { importDocuments, openInput } = await import('../cli/transfer/import.js');
    const input = await openInput(args.file);
    const client = await this.connect(flags.uri);
    if (input.stream === process.stdin && process.stdin.isTTY) this.note('Type documents, and end with Ctrl-D.');
    const interruption = interruptionBySignal();
    const result = await importDocuments({ client, into: args.namespace, input, upserts: flags.upsert, interruption });
    const { namespace, inserted, replaced } = result;
    const parts = replaced > 0 ? `: ${formatNumber(inserted)} new, ${formatNumber(replaced)} replaced` : '';
    this.log(printable(`Imported ${formatCount(inserted + replaced, 'document')} into ${namespace}${parts}.`));
    return result;
  }
}
