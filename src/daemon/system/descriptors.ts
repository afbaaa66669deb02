/** For the node's own files, its links to other nodes and etcd, and the metrics port. */
const RESERVED_DESCRIPTORS = 192;

interface Report {
  readonly userLimits?: { readonly open_files: { readonly soft: number | 'unlimited' } };
}

/** How many clients' sockets the process may have open, and still open a file. */
export function descriptorsForClients(): number {
  const limit = (process.report.getReport() as Report).userLimits?.open_files.soft;
  return typeof limit === 'number' ? Math.max(limit - RESERVED_DESCRIPTORS, limit >> 2) : Number.POSITIVE_INFINITY;
}
