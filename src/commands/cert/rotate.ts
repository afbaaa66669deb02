import { ClientCommand } from '../../cli/client-command.js';
import { printableLines } from '../../cli/output/terminal.js';

export default class CertRotate extends ClientCommand {
  static override summary = "Replace the cluster's certificate authority and every node's key, with no downtime.";
  static override description =
    `Prints the new authority's certificate, which is also cluster/ca.crt in each data directory. Every node must be up. Afterwards no earlier copy of a data directory opens a node's peer port or etcd.

Clients that trust the previous authority go on connecting until the rotation after this one. They also go on trusting whoever has its key, so give them the new certificate soon. A certificate of your own, from --tls-cert, is left alone.`;
  static override examples = ['<%= config.bin %> cert rotate --tls-ca ca.crt --user admin > new-ca.crt'];

  async run(): Promise<{ authority: string }> {
    const { flags } = await this.parse(CertRotate);
    const admin = await this.admin(flags.uri);
    this.note("Replacing the nodes' keys, and then the authority.");
    const authority = await admin.rotateKeys();
    this.log(printableLines(authority.trimEnd()));
    this.note('Done. Give this certificate to the clients of nodes that run with --tls.');
    return { authority };
  }
}
