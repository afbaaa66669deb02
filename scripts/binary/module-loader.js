// Takes the place of oclif's loader, which imports commands and hooks by their paths. The executable has no such files.

/** From a path to a function that gives its module. */
export const MODULES = new Map();

export const load = (_plugin, path) => MODULES.get(path)();

export const loadWithData = async (plugin, path) => ({ filePath: path, isESM: true, module: await load(plugin, path) });
