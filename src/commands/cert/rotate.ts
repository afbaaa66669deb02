import { ClientCommand } from '../../cli/client-command.js';
import { printableLines } from '../../cli/output/terminal.js';

export default class CertRotate extends ClientCommand {
  static override summary = "Replace the cluster's certificate authority and every node's key, with no downtime.";
  static override description =
    `Every node must be up. The command prints the new authority's certificate, which is also cluster/ca.crt in each data directory. Afterwards, the keys in an earlier copy of a data directory no longer give access to the nodes or to etcd.

Clients that trust the previous authority can still connect until the next rotation. Give them the new certificate soon, because until then they also trust anyone who has the previous key. If a node uses your own certificate (--tls-cert), that certificate does not change.`;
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
