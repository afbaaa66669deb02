import { Args, Flags } from '@oclif/core';
import { ClientCommand } from '../cli/client-command.js';
import type { Fields } from '../cli/ejson/values.js';
import { collectionNameArg } from '../cli/input/namespace.js';

const json = () => import('../cli/input/json.js');

const filterArg = Args.custom<Fields>({ ignoreStdin: true, parse: async (text) => (await json()).readFilter(text) });

/** @param negated What a name with a minus sign before it stands for. */
const fieldsFlag = (summary: string, negated: number) =>
  Flags.custom<Fields>({
    summary,
    helpValue: 'FIELDS',
    parse: async (text) => (await json()).parseFieldList(text, negated),
  })();

export default class Find extends ClientCommand {
  static override summary = 'Print the documents of a collection that match a filter.';
  static override description =
    'On a terminal, documents are printed as indented JSON. In a pipe, or with --json, each is one line of Extended JSON that keeps every type and digit, so `tesela import` reads it back unchanged.';
  static override examples = [
    {
      description: 'The ten largest paid orders:',
      command: `<%= config.bin %> find shop.orders '{"status": "paid"}' --sort '{"total": -1}' --limit 10`,
    },
    { description: 'Some fields only:', command: '<%= config.bin %> find shop.orders --project status,total' },
    { description: 'Export a collection:', command: '<%= config.bin %> find shop.orders > orders.jsonl' },
  ];
  static override args = {
    namespace: collectionNameArg({ required: true }),
    filter: filterArg({
      description: 'A query in Extended JSON, or a file that holds one. Without it, every document.',
    }),
  };
  static override flags = {
    sort: fieldsFlag(
      'The order, as JSON or as a list such as status,-total. A minus sign sorts a field in descending order.',
      -1,
    ),
    project: fieldsFlag(
      'The fields to print, as JSON or as a list such as status,total. A minus sign leaves a field out.',
      0,
    ),
    limit: Flags.integer({ summary: 'Print at most this many documents.', helpValue: 'N', min: 1 }),
  };

  async run(): Promise<void> {
    const { args, flags } = await this.parse(Find);
    const { printDocuments } = await import('../cli/transfer/find.js');
    await printDocuments({
      client: await this.connect(flags.uri),
      from: args.namespace,
      query: { filter: args.filter, sort: flags.sort, projection: flags.project, limit: flags.limit },
      isForReading: this.isForReading,
      note: this.note,
    });
  }
}
