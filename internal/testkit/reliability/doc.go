// Package reliability holds only tests, of the whole program: that it survives
// being killed, runs for long without growing, and opens every released store.
package reliability
