import { CHROMIUM, FIREFOX, NGINX, REDIS, requireProgram } from './programs.js'

for (const program of [REDIS, NGINX, CHROMIUM, FIREFOX]) requireProgram(program)
