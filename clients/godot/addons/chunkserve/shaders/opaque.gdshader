shader_type spatial;

#include "terrain.gdshaderinc"
