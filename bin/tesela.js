#!/usr/bin/env node
import { execute, settings } from '@oclif/core';

// Commands always come from dist/, so oclif need not look for a TypeScript compiler.
settings.enableAutoTranspile = false;

await execute({ dir: import.meta.url });
