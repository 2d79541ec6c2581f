shader_type spatial;

#define CUTOUT
#include "terrain.gdshaderinc"
