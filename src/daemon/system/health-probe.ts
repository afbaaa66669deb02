/**
 * The application name with which `tesela status` asks a node that has lost its majority what it still knows. Such a
 * connection is let in when others are turned away, and may do nothing but log in and run `teselaHealth`.
 */
export const HEALTH_PROBE = 'tesela health probe';
