// Package image tests the container image, and the examples that run it. Having no engine, the tests
// unpack the image with umoci and run it in namespaces of their own, for which they need Linux and root.
package image
