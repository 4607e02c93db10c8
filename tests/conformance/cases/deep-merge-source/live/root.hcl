terraform {
  source = "${path_relative_from_include()}/../modules//${basename(path_relative_to_include())}"
}
